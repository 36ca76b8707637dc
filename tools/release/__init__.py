"""The steps of a release, which dist.py runs."""
