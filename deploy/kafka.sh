#!/usr/bin/env bash
# Runs Apache Kafka on loopback, for tests and trials. Needs Java 17 and Maven.
#
#   eval "$(deploy/kafka.sh start)"   start it, and tell the tests where it is
#   deploy/kafka.sh stop              stop it and keep its data
#   deploy/kafka.sh kill              the same with SIGKILL
#   deploy/kafka.sh clean             stop it and remove its data
#
# KAFKA_BROKERS is the number of brokers, 1 by default. A number from 1 after start, stop or kill means that broker alone.
# KAFKA_DIR holds their data, in data-1, data-2 and so on. Each broker takes three ports, from KAFKA_PORT up:
# one for plain text, one for TLS with SASL, and one for its controller.
# KAFKA_ADVERTISED_PORTS, one for each broker with spaces between, sends plain-text clients through proxies.
set -euo pipefail

version=4.4.0
jars=${XDG_CACHE_HOME:-$HOME/.cache}/chainwatch/kafka-$version
dir=${KAFKA_DIR:-$jars-data}
brokers=${KAFKA_BROKERS:-1}
read -ra advertised <<<"${KAFKA_ADVERTISED_PORTS:-}"
mapfile -t all < <(seq "$brokers")
read -ra chosen <<<"${2:-${all[*]}}"

# port BROKER [0|1|2]
port() { echo $((${KAFKA_PORT:-19092} + 3 * ($1 - 1) + ${2:-0})); }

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

# secrets makes what the brokers share: the cluster's id, a password and a certificate.
secrets() {
	[ -f "$dir/id" ] && return
	mkdir -p "$dir"
	chmod 700 "$dir"
	random >"$dir/password"
	rm -f "$dir/keys.p12"
	keytool -genkeypair -alias kafka -keyalg EC -dname CN=localhost -ext san=ip:127.0.0.1 -validity 3650 \
		-keystore "$dir/keys.p12" -storepass:file "$dir/password" >"$dir/log-1" 2>&1
	keytool -exportcert -rfc -alias kafka -keystore "$dir/keys.p12" -storepass:file "$dir/password" >"$dir/ca.pem"
	echo "$(random | cut -c-21)A" >"$dir/id"
}

format() {
	[ -f "$dir/data-$1/meta.properties" ] && return
	local password voters=() n
	password=$(<"$dir/password")
	for n in "${all[@]}"; do voters+=("$n@127.0.0.1:$(port "$n" 2)"); done
	cat >"$dir/server-$1.properties" <<-EOF
		node.id=$1
		process.roles=broker,controller
		log.dirs=$dir/data-$1
		listeners=PLAINTEXT://127.0.0.1:$(port "$1"),SASL_SSL://127.0.0.1:$(port "$1" 1),CONTROLLER://127.0.0.1:$(port "$1" 2)
		advertised.listeners=PLAINTEXT://127.0.0.1:${advertised[$1 - 1]:-$(port "$1")},SASL_SSL://127.0.0.1:$(port "$1" 1)
		controller.listener.names=CONTROLLER
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
		controller.quorum.voters=$(IFS=, && echo "${voters[*]}")
		auto.create.topics.enable=false
		offsets.topic.replication.factor=$brokers
		offsets.topic.num.partitions=1
		min.insync.replicas=$((brokers / 2 + 1))
		# Quick to rebalance, to notice its own restart and to apply retention, so that tests need not wait.
		group.initial.rebalance.delay.ms=0
		group.min.session.timeout.ms=1000
		broker.heartbeat.interval.ms=500
		broker.session.timeout.ms=4000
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
	java "${java_options[@]}" -XX:TieredStopAtLevel=1 kafka.tools.StorageTool format -c "$dir/server-$1.properties" -t "$(<"$dir/id")" \
		--add-scram "SCRAM-SHA-256=[name=chainwatch,password=$password]" \
		--add-scram "SCRAM-SHA-512=[name=chainwatch,password=$password]" >/dev/null
}

# running checks the command too, since a process id outlives a reboot in its file.
running() { [ -f "$dir/pid-$1" ] && [[ $(ps -ww -o args= -p "$(<"$dir/pid-$1")") == *"$dir/server-$1.properties"* ]]; }

listening() { (exec 3<>"/dev/tcp/127.0.0.1/$(port "$1")") 2>/dev/null; }

start() {
	local n hosts=() formats=() starting=()
	for n in "${chosen[@]}"; do
		running "$n" && continue
		if listening "$n"; then
			echo "Port $(port "$n") is taken: set KAFKA_PORT" >&2
			exit 1
		fi
		fetch
		secrets
		format "$n" &
		formats+=($!) starting+=("$n")
	done
	for n in "${formats[@]}"; do wait "$n"; done
	for n in "${starting[@]}"; do
		nohup java "${java_options[@]}" kafka.Kafka "$dir/server-$n.properties" >>"$dir/log-$n" 2>&1 </dev/null &
		echo $! >"$dir/pid-$n"
	done
	for n in "${chosen[@]}"; do
		until listening "$n"; do
			sleep 0.2
			if ! running "$n" || ((SECONDS > 600)); then
				echo "Kafka did not start. The end of $dir/log-$n:" >&2
				tail -n 20 "$dir/log-$n" >&2
				exit 1
			fi
		done
	done
	for n in "${all[@]}"; do hosts+=("127.0.0.1:$(port "$n")"); done
	echo "export TEST_KAFKA_URL=kafka://$(IFS=, && echo "${hosts[*]}")"
	echo "export TEST_KAFKA_SECURE_URL=kafka+tls://chainwatch:$(<"$dir/password")@127.0.0.1:$(port 1 1)"
	printf 'export TEST_KAFKA_CA=%q\n' "$dir/ca.pem"
}

stop() {
	local n stopping=()
	for n in "${chosen[@]}"; do
		running "$n" && kill "-$1" "$(<"$dir/pid-$n")" && stopping+=("$n")
	done
	for n in "${stopping[@]}"; do
		# A dying process loses its command line before it closes its ports.
		while running "$n" || { listening "$n" && ((SECONDS < 30)); }; do sleep 0.1; done
	done
}

case ${1:-} in
start) start ;;
stop) stop TERM ;;
kill) stop KILL ;;
clean)
	chosen=("${all[@]}")
	stop KILL
	rm -rf "$dir"/{data,pid,log,server}-[0-9]* "$dir"/{id,password,keys.p12,ca.pem}
	;;
*)
	echo "usage: $0 start|stop|kill [BROKER], or $0 clean" >&2
	exit 2
	;;
esac
