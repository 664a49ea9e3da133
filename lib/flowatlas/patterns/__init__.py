"""Regions where one movement pattern dominates (Yang and Gidófalvi), checked against the trips."""
