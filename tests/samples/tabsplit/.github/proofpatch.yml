setup: []
test: python -m unittest
