"""`spfnet demo`: a real scene with a simulated ToF camera."""
