"""Keeping an installation well: diagnosis, health, metrics, logs, traces and expiry."""
