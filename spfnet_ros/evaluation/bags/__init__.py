"""`spfnet eval` on a recording."""
