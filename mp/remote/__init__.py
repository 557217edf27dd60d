"""Explorers on other machines."""
