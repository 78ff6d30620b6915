"""Prompts and facts about groups, written from a file of groups, templates and facts."""
