"""A tree of the repository inside a sandbox, and the way back from files to a tree."""
