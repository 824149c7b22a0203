"""What the agent may run and change. It comes from the default branch, and no text can widen it."""
