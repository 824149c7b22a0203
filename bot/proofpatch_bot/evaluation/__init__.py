"""`proofpatch eval`: runs the agent on tasks with known answers, and grades it by tests that it never sees."""
