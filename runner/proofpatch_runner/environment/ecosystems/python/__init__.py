"""Python projects, which say what they need in a dozen places."""
