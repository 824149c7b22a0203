"""Helps to set an installation up: the doctor, and the schema of the settings file."""
