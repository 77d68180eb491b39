//! Publishes to RabbitMQ, and knows that each message has reached a queue.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, ExchangeDeclareOptions};
use lapin::types::{FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, ExchangeKind};
use tokio::time::timeout;

use crate::model::Settings;

const PERSISTENT: u8 = 2;
const REPLY_SUCCESS: u16 = 200;

/// Where messages go.
pub(super) struct Broker {
    uri: AMQPUri,
    exchange: ShortString,
    routing_key: ShortString,
    timeout: Duration,
}

/// An open connection to the broker.
pub(super) struct Publisher<'a> {
    broker: &'a Broker,
    connection: Connection,
    channel: Channel,
}

impl Broker {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let process = &settings.process;
        let mut uri: AMQPUri =
            process.rabbit_url.parse().map_err(|_| "RABBIT_URL isn't a URL such as amqp://user:password@localhost.")?;
        // Kingfisher's other clients take a final slash for the default virtual host.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let short = |name, text: &str| ShortString::try_new(text).map_err(|_| format!("{name} is over 255 bytes."));
        Ok(Self {
            uri,
            exchange: short("RABBIT_EXCHANGE_NAME", &process.exchange)?,
            routing_key: short("RABBIT_ROUTING_KEY", &process.routing_key)?,
            timeout: settings.http.connect_timeout,
        })
    }

    pub async fn connect(&self) -> anyhow::Result<Publisher<'_>> {
        self.within_time(async {
            let connection = Connection::connect_uri(self.uri.clone(), ConnectionProperties::default()).await?;
            let channel = connection.create_channel().await?;
            channel.confirm_select(ConfirmSelectOptions::default()).await?;
            let durable = ExchangeDeclareOptions { durable: true, ..ExchangeDeclareOptions::default() };
            channel
                .exchange_declare(self.exchange.clone(), ExchangeKind::Direct, durable, FieldTable::default())
                .await?;
            Ok(Publisher { broker: self, connection, channel })
        })
        .await
    }

    /// A broker that is short of memory or disk stops answering, and keeps the connection open.
    async fn within_time<T>(&self, work: impl Future<Output = lapin::Result<T>>) -> anyhow::Result<T> {
        let outcome = match timeout(self.timeout, work).await {
            // Its errors repeat their causes.
            Ok(outcome) => outcome.map_err(|error| anyhow!("{error}")),
            Err(_) => Err(anyhow!("no answer in {}", humantime::format_duration(self.timeout))),
        };
        outcome.with_context(|| format!("RabbitMQ at {}:{}", self.uri.authority.host, self.uri.authority.port))
    }
}

impl Publisher<'_> {
    /// Succeeds only if every message is safe in a queue.
    pub async fn publish(&self, messages: impl Iterator<Item = String>) -> anyhow::Result<()> {
        let Broker { exchange, routing_key, .. } = self.broker;
        let properties =
            BasicProperties::default().with_content_type("application/json".into()).with_delivery_mode(PERSISTENT);
        // Without this, the broker confirms a message that no queue is bound to take, and drops it.
        let options = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let sending = async {
            let mut confirms = Vec::new();
            for message in messages {
                let (exchange, key, properties) = (exchange.clone(), routing_key.clone(), properties.clone());
                confirms
                    .push(self.channel.basic_publish(exchange, key, options, message.as_bytes(), properties).await?);
            }
            futures_util::future::try_join_all(confirms).await
        };
        for confirmation in self.broker.within_time(sending).await? {
            match confirmation {
                Confirmation::Ack(None) => {}
                Confirmation::Ack(Some(_)) => bail!(
                    "no queue takes the routing key {routing_key} from the exchange {exchange}: \
                     check those, and that Process's api_loader has been started"
                ),
                _ => bail!("RabbitMQ refused a message"),
            }
        }
        Ok(())
    }

    /// Says goodbye, which keeps a warning out of the broker's log.
    pub async fn close(self) {
        self.broker.within_time(self.connection.close(REPLY_SUCCESS, "done".into())).await.ok();
    }
}
