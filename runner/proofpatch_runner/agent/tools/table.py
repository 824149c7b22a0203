"""Every tool, in the order that the model sees them. Twelve at most."""

from proofpatch_runner.agent.tools.calling import by_name
from proofpatch_runner.agent.tools.editing import Edit, Patch, Rollback, Write
from proofpatch_runner.agent.tools.exploring import Explore
from proofpatch_runner.agent.tools.finishing import Finish
from proofpatch_runner.agent.tools.planning import Ask, Plan
from proofpatch_runner.agent.tools.reading import Read
from proofpatch_runner.agent.tools.running import Run
from proofpatch_runner.agent.tools.searching import Search, Symbols

TOOLS = by_name(Run, Read, Search, Symbols, Edit, Write, Patch, Plan, Rollback, Explore, Ask, Finish)
