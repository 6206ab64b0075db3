"""Tables, oracles and servers that several tests share."""
