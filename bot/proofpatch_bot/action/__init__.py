"""The door for GitHub Actions: no server, and refs/proofpatch/ as the memory between jobs."""
