version: 0.1
log: {level: error}
storage: {filesystem: {rootdirectory: /run/node/registry}}
http: {addr: "127.0.0.1:5000"}
