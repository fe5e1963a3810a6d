"""Why a job is not running: evidence is collected first, and then judged by pure rules."""
