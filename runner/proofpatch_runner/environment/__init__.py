"""From a commit to sandboxes in which its tests can run."""
