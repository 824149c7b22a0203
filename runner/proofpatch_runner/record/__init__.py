"""What is kept of a run: its journal, and the files that the journal points to."""
