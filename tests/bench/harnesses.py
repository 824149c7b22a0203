"""One class for each harness: how to start it, and how it spells each action of a workload."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.model import call

CLAUDE = "claude-opus-5-5"


class Harness:
    """Whatever has no tool of its own is done with the shell."""

    def __init__(self, peers, folder):
        self.peers, self.folder, self.repo = peers, folder, folder / "repo"

    def search(self, pattern, path):
        return self.shell(shlex.join(["grep", "-rn", pattern, path]))

    def read(self, path, start, count):
        return self.shell(f"nl -ba {path} | sed -n '{start},{start + count - 1}p'" if start else f"cat {path}")

    def edit(self, path, old, new):
        pattern = "".join(f"\\{c}" if c in "\\/.*[]^$" else c for c in old)
        replacement = "".join(f"\\{c}" if c in "\\/&" else c for c in new).replace("\n", "\\n")
        return self.shell(shlex.join(["sed", "-i", f"s/^{pattern}$/{replacement}/", path]))

    def result(self, path):
        return (self.repo / path).read_text()

    def clean_up(self):
        pass


def engine():
    return {name: os.environ[name] for name in ("DOCKER_HOST", "PROOFPATCH_IMAGE") if name in os.environ}


class Proofpatch(Harness):
    """In Docker, with the journal and redaction on, over the OpenAI-compatible format."""

    def launch(self, url, task):
        command = [Path(sys.executable).with_name("proofpatch"), "fix", task, "--json"]
        settings = {"PROOFPATCH_HOME": str(self.peers / "proofpatch"), "PROOFPATCH_SANDBOX": "docker"}
        return command, engine() | settings | {"XDG_CACHE_HOME": str(self.peers / "cache")} | self.model(url)

    def model(self, url):
        return {"PROOFPATCH_MODEL_URL": f"{url}/v1"}

    def shell(self, command):
        return call("run", command=command)

    def search(self, pattern, path):
        return call("search", pattern=pattern, path=path)

    def read(self, path, start, count):
        return call("read", path=path, **({"offset": start, "limit": count} if start else {}))

    def edit(self, path, old, new):
        return call("edit", path=path, old=old, new=new)

    def finish(self, message):
        return call("finish", summary=message)

    def result(self, path):
        branch = json.loads((self.folder / "stdout").read_text())["branch"] or "HEAD"
        return subprocess.check_output(["git", "show", f"{branch}:{path}"], cwd=self.repo, text=True)


class ProofpatchAnthropic(Proofpatch):
    def model(self, url):
        return {"PROOFPATCH_MODEL": CLAUDE, "ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url}


class Mini(Harness):
    def launch(self, url, task):
        program = self.peers / "mini/bin/mini"
        return [program, "-y", "--exit-immediately", "-l", "0", "-m", f"anthropic/{CLAUDE}", "-t", task], {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",  # 2.4.6 crashes without it on litellm 1.115
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_API_BASE": url,
        }

    def shell(self, command):
        return call("bash", command=command)

    def finish(self, message):
        return self.shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")


class MiniDocker(Mini):
    """Only for the workload that needs no repository."""

    def launch(self, url, task):
        command, env = super().launch(url, task)
        options = ["--rm", "--network", "none", "--pull", "never", "--cidfile", str(self.folder / "container")]
        command += ["--environment-class", "docker", "-c", "mini.yaml"]
        command += ["-c", f"environment.image={os.environ['PROOFPATCH_IMAGE']}"]
        command += ["-c", f"environment.run_args={json.dumps(options)}"]
        return command, env | engine() | {"MSWEA_DOCKER_EXECUTABLE": shutil.which("docker")}

    def clean_up(self):
        if (container := self.folder / "container").exists():
            subprocess.run(["docker", "rm", "--force", container.read_text()], capture_output=True)


class ClaudeCode(Harness):
    def launch(self, url, task):
        command = [self.peers / "claude/bin/claude", "-p", task, "--output-format", "stream-json", "--verbose"]
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")
        env = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url} | dict.fromkeys(quiet, "1")
        return [*command, "--permission-mode", "acceptEdits", "--allowedTools", "Bash"], env

    def shell(self, command):
        return call("Bash", command=command)

    def read(self, path, start, count):
        return call("Read", file_path=str(self.repo / path), **({"offset": start, "limit": count} if start else {}))

    def edit(self, path, old, new):
        return call("Edit", file_path=str(self.repo / path), old_string=old, new_string=new)

    def finish(self, message):
        return message


HARNESSES = {
    "proofpatch": Proofpatch,
    "proofpatch-anthropic": ProofpatchAnthropic,
    "mini-swe-agent": Mini,
    "mini-swe-agent-docker": MiniDocker,
    "claude-code": ClaudeCode,
}
