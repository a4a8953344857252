"""Audio: AudioSocket, speech detection, turn-taking, playback and speech providers."""
