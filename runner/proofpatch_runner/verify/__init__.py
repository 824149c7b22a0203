"""The verdict: checks that the harness runs itself, and what they show."""
