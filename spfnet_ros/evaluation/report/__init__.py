"""The findings on a bag as a table, as JSON, and as a page that needs no other file."""
