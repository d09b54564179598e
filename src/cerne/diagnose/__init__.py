"""Evidence from recorded conversations: `readers` reads them, `doctor` examines one, `compare` replays them."""
