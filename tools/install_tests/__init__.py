"""The tests that test_dist.py runs."""
