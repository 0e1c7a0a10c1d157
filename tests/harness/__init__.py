"""The laboratory: virtual time, a host that acts as Flow does, and the real process over loopback."""
