"""Offline inspection of many checkouts and configuration folders."""
