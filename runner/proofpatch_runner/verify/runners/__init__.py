"""Gets results test by test out of a command as people type it. `table.py` lists the runners."""
