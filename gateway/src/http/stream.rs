//! A reply that is plain JSON, unless a notification has to go out before it.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt, stream};
use mdhive_proto::limits;
use tokio::sync::mpsc;

pub async fn text_of(response: Response) -> Option<String> {
    String::from_utf8(axum::body::to_bytes(response.into_body(), 2 * limits::REPLY).await.ok()?.into()).ok()
}

pub async fn reply<Work>(work: impl FnOnce(mpsc::Sender<String>) -> Work) -> Response
where
    Work: Future<Output = Response> + Send + 'static,
{
    let (sender, mut notices) = mpsc::channel(1);
    let mut work = Box::pin(work(sender.clone()));
    let first = tokio::select! {
        biased;
        response = &mut work => return response,
        first = notices.recv() => first,
    };
    // Through the same channel, so that the reply comes last.
    let finish = async move {
        if let Some(last) = text_of(work.await).await {
            drop(sender.send(last).await);
        }
        None
    };
    let rest =
        stream::select(finish.into_stream(), stream::poll_fn(move |cx| notices.poll_recv(cx)).map(Some));
    let events = stream::iter([first])
        .chain(rest)
        .filter_map(async |message| Some(Ok::<_, Infallible>(Event::default().data(message?))));
    // The header asks a proxy not to hold events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}
