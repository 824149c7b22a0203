from proofpatch_bot.cli import main

main()
