"""Everything that speaks to GitHub: its payloads, its API and its git remotes."""
