"""The host's side of git: a bare store, worked with plumbing only."""
