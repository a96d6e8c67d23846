"""Loopback stand-ins for services. Their answers are scripted, and say nothing about any model's quality."""
