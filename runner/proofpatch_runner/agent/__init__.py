"""The agent: a loop, its tools, and the limits that end it."""
