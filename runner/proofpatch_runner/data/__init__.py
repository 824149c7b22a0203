"""Data tasks: a script is rerun, and the tables that it makes are checked."""
