"""The tools of the model. To add one, write its class and list it in table.py."""
