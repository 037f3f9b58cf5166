"""What the cluster tests are built from. conftest.py hands these out as fixtures."""
