"""The report of a real run, when everything in it is long and hostile."""

from markdown_it import MarkdownIt

from tests.support.calculator import ADD_TEST, FIX
from tests.support.model import call

HOSTILE = "@someone ``` </details> fixes #7 ![x](http://images.test/x.png) ünï <b> | *_*\n"


def test_a_huge_hostile_run_still_gives_a_sound_report_within_the_limit(scene):
    noise = [call("run", command=f"yes '{HOSTILE.strip()} {n}' | head -n 200") for n in range(80)]
    files = call(
        "run", command=f"mkdir notes; for n in $(seq 90); do yes '{HOSTILE.strip()}' | head -n 40 > notes/$n.md; done"
    )
    plan = call("plan", steps=[{"text": HOSTILE * 20, "check": "false"}] * 20, assumptions=[HOSTILE * 20] * 50)
    intents = {f"notes/{n}.md": HOSTILE * 20 for n in range(1, 91)}
    finish = call("finish", summary=HOSTILE * 1000, title=HOSTILE * 9, files=intents, risks=[HOSTILE * 20] * 50)
    run = scene().play([*noise, files, plan, ADD_TEST, FIX, finish])

    report = run.report
    html = MarkdownIt("commonmark").render(report)
    assert report.startswith("**Verified:**")
    assert len(report.encode()) < 55_000
    assert html.count("<details>") == html.count("</details>") == 2
    assert "<img" not in html
    assert "fixes #7" not in report
    message = run.store.git("log", "-1", "--format=%B", run.commit).decode()
    assert "fixes #7" not in " ".join(message.split())
    assert "@someone" not in message
