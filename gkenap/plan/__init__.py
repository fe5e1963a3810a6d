"""From a stack config to the plan: limits, flavors, quotas and cost, by pure arithmetic."""
