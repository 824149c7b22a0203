"""What the operator allows, and what a repository asks for within that."""
