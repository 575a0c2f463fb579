#!/usr/bin/env bash
# Runs one Apache Kafka broker on loopback, for tests and trials. Needs Java 17 and Maven.
#
#   eval "$(deploy/kafka.sh start)"   start it, and tell the tests where it is
#   deploy/kafka.sh stop              stop it and keep its data
#   deploy/kafka.sh kill              the same with SIGKILL
#   deploy/kafka.sh clean             stop it and remove its data
#
# KAFKA_DIR holds its data. It listens on KAFKA_PORT in plain text, on the next
# port with TLS and SASL, and on the one after for its controller.
# KAFKA_ADVERTISED_PORT sends plain-text clients through a proxy.
set -euo pipefail

version=4.4.0
jars=${XDG_CACHE_HOME:-$HOME/.cache}/chainwatch/kafka-$version
dir=${KAFKA_DIR:-$jars-data}
port=${KAFKA_PORT:-19092}

fetch() {
	[ -d "$jars" ] && return
	mkdir -p "$(dirname "$jars")"
	local work
	work=$(mktemp -d "$jars.XXXXXX")
	cat >"$work/pom.xml" <<-EOF
		<project>
		  <modelVersion>4.0.0</modelVersion>
		  <groupId>local</groupId><artifactId>kafka</artifactId><version>1</version>
		  <dependencies>
		    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$version</version></dependency>
		    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
		  </dependencies>
		</project>
	EOF
	echo "Fetching Apache Kafka $version with Maven" >&2
	mvn -q -B -f "$work/pom.xml" org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies -DoutputDirectory="$work/jars" >&2
	[ -d "$jars" ] || mv "$work/jars" "$jars"
	rm -r "$work"
}

random() { od -An -N11 -tx1 /dev/urandom | tr -d ' \n'; }

java_options=(-Xmx512m -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$jars/*")

format() {
	[ -f "$dir/data/meta.properties" ] && return
	mkdir -p "$dir"
	chmod 700 "$dir"
	local password
	password=$(random)
	echo "$password" >"$dir/password"
	rm -f "$dir/keys.p12"
	keytool -genkeypair -alias kafka -keyalg EC -dname CN=localhost -ext san=ip:127.0.0.1 -validity 3650 \
		-keystore "$dir/keys.p12" -storepass "$password" >"$dir/log" 2>&1
	keytool -exportcert -rfc -alias kafka -keystore "$dir/keys.p12" -storepass "$password" >"$dir/ca.pem"
	cat >"$dir/server.properties" <<-EOF
		node.id=1
		process.roles=broker,controller
		log.dirs=$dir/data
		listeners=PLAINTEXT://127.0.0.1:$port,SASL_SSL://127.0.0.1:$((port + 1)),CONTROLLER://127.0.0.1:$((port + 2))
		advertised.listeners=PLAINTEXT://127.0.0.1:${KAFKA_ADVERTISED_PORT:-$port},SASL_SSL://127.0.0.1:$((port + 1))
		controller.listener.names=CONTROLLER
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
		controller.quorum.voters=1@127.0.0.1:$((port + 2))
		auto.create.topics.enable=false
		offsets.topic.replication.factor=1
		offsets.topic.num.partitions=1
		# Quick to rebalance, to notice its own restart and to apply retention, so that tests need not wait.
		group.initial.rebalance.delay.ms=0
		group.min.session.timeout.ms=1000
		broker.heartbeat.interval.ms=500
		broker.session.timeout.ms=6000
		log.retention.check.interval.ms=500
		log.initial.task.delay.ms=500
		log.cleaner.backoff.ms=500
		log.cleaner.dedupe.buffer.size=16777216
		ssl.keystore.type=PKCS12
		ssl.keystore.location=$dir/keys.p12
		ssl.keystore.password=$password
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_chainwatch="$password";
		listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
		listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
	EOF
	java "${java_options[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format -c "$dir/server.properties" -t "$(random | cut -c-21)A" \
		--add-scram "SCRAM-SHA-256=[name=chainwatch,password=$password]" \
		--add-scram "SCRAM-SHA-512=[name=chainwatch,password=$password]" >/dev/null
}

# running checks the command too, since a process id outlives a reboot in its file.
running() { [ -f "$dir/pid" ] && [[ $(ps -ww -o args= -p "$(cat "$dir/pid")") == *"$dir/server.properties"* ]]; }

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; }

start() {
	if ! running; then
		if listening; then
			echo "Port $port is taken: set KAFKA_PORT" >&2
			exit 1
		fi
		fetch
		format
		nohup java "${java_options[@]}" kafka.Kafka "$dir/server.properties" >>"$dir/log" 2>&1 </dev/null &
		echo $! >"$dir/pid"
	fi
	until listening; do
		sleep 0.2
		if ! running || ((SECONDS > 600)); then
			echo "Kafka did not start. The end of $dir/log:" >&2
			tail -n 20 "$dir/log" >&2
			exit 1
		fi
	done
	echo "export TEST_KAFKA_URL=kafka://127.0.0.1:$port"
	echo "export TEST_KAFKA_SECURE_URL=kafka+tls://chainwatch:$(cat "$dir/password")@127.0.0.1:$((port + 1))"
	printf 'export TEST_KAFKA_CA=%q\n' "$dir/ca.pem"
}

stop() {
	running || return 0
	kill "-$1" "$(cat "$dir/pid")"
	# A dying process loses its command line before it closes its ports.
	while running || { listening && ((SECONDS < 30)); }; do sleep 0.1; done
}

case ${1:-} in
start) start ;;
stop) stop TERM ;;
kill) stop KILL ;;
clean)
	stop KILL
	rm -rf "$dir/data" "$dir"/{pid,log,password,keys.p12,ca.pem,server.properties}
	;;
*)
	echo "usage: $0 start|stop|kill|clean" >&2
	exit 2
	;;
esac
