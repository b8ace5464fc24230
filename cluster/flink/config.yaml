# A Flink cluster on one machine. Each task manager has one slot, and so one worker process.
jobmanager.rpc.address: localhost
jobmanager.memory.heap.size: 512m
jobmanager.memory.off-heap.size: 128m
rest.address: localhost
taskmanager.host: localhost
taskmanager.numberOfTaskSlots: 1
classloader.resolve-order: parent-first

# Without this, Flink fails the job when a worker dies.
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 3
restart-strategy.fixed-delay.delay: 1 s

# Flink's own start scripts would work these out.
taskmanager.cpu.cores: 1
taskmanager.memory.task.heap.size: 1g
taskmanager.memory.task.off-heap.size: 256m
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.managed.size: 256m
taskmanager.memory.network.min: 128m
taskmanager.memory.network.max: 128m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
