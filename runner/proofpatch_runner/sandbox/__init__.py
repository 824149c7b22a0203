"""Where the repository's code runs. Only commands and file bytes go in, and only data comes out."""
