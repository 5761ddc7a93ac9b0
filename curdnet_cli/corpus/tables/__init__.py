"""Readers of users' tables of cases."""
