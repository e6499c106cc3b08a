pools: []
