"""A test caller: a scripted phone that calls Asterisk over real SIP and RTP."""
