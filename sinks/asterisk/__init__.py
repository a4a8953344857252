"""Commands that move live calls, and the watchdog behind them."""
