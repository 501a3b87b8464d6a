# Waits that keep a real cluster calm are cut short, so that there is something to see. Small savings would then crowd the story.
planning:
  removal: {loadBalancerWait: 1s, minSavingPercent: 20}
