"""Simulate a long-running job in a managed container."""
