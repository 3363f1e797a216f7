"""From a program to the loop language: regions, fusion, schedules and the workspace."""
