"""What each language's projects look like. To add one, write its Ecosystem and list it in table.py."""
