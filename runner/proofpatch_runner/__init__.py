"""A task and a commit in, a change and its evidence out. Knows nothing of GitHub."""
