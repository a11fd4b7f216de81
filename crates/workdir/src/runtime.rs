//! The one runtime that serves plugins' sockets and backends' requests, started when it is first needed.

use std::sync::LazyLock;

use tempeh_platform::workers::STACK_SIZE;
use tokio::runtime::{Builder, Runtime};

pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_stack_size(STACK_SIZE).enable_all();
        builder.build().expect("the system has a thread and a few descriptors to spare")
    });
    &RUNTIME
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}
