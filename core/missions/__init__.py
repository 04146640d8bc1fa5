"""Missions: starting one, running its crew, and ending it with a receipt."""
