"""What the bot notes about itself as it works: logs, traces, its pulse, and the fates of its pull requests."""
