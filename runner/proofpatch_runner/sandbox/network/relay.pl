# Runs a command, and carries its connections to the host's proxy over the sandbox's one channel.
# It is Perl because nearly every image has that, whatever its language.
#
#   frame   STREAM SIZE (32 bits each), SIZE bytes, a newline; SIZE 0 opens a new stream or closes an old one
#   stream  0 is the command's output, and closing it cancels the command; the others are connections
use strict;
use IO::Select;
use IO::Socket::INET;
use POSIX qw(WNOHANG PIPE_BUF);

my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 4096, Blocking => 0) or exit 125;
$ENV{$_} = $ENV{lc $_} = 'http://127.0.0.1:' . $listener->sockport for qw(HTTP_PROXY HTTPS_PROXY YARN_HTTPS_PROXY);
pipe my $output, my $writer or exit 125;
my $child = fork // exit 125;
unless ($child) {
    open STDIN, '<', '/dev/null';
    open STDOUT, '>&', $writer;
    open STDERR, '>&', $writer;
    exec @ARGV or exit 127;
}
close $writer;
$SIG{PIPE} = 'IGNORE';
$SIG{CHLD} = sub { };    # wakes select

my ($incoming, $outgoing, $count) = ('', '', 0);
my %source = (0 => $output);
my (%client, %unsent, %closing);

sub collect {
    my ($stream) = @_;
    my $size = sysread $source{$stream}, my $data, 1 << 20;
    return if !defined $size && $!{EAGAIN};
    $outgoing .= pack('N N/a', $stream, $data) . "\n";
    delete $source{$stream} unless $size;
}

sub distribute {
    sysread STDIN, $incoming, 1 << 20, length $incoming or exit 137;
    while (length $incoming > 8) {
        my ($stream, $size) = unpack 'N N', $incoming;
        last if length $incoming <= 8 + $size;
        my $frame = substr $incoming, 0, 9 + $size, '';
        finish(137) unless $stream;
        $unsent{$stream} .= substr $frame, 8, $size;
        $closing{$stream} = 1 unless $size;
    }
}

sub deliver {
    my ($stream) = @_;
    my $size = syswrite $client{$stream}, $unsent{$stream}, 1 << 20;
    return if !defined $size && $!{EAGAIN};
    substr $unsent{$stream}, 0, $size // length $unsent{$stream}, '';
    return if length $unsent{$stream};
    delete $unsent{$stream};
    delete $_->{$stream} for $closing{$stream} ? (\%source, \%client, \%closing) : ();
}

sub finish {
    $output->blocking(0);
    collect(0) if $source{0};
    print $outgoing;
    exit shift;
}

# The host is always listened to and never waited for, so neither side can block the other.
until (waitpid $child, WNOHANG) {
    my @sources = length $outgoing < 1 << 20 ? map [$source{$_}, $_], keys %source : ();
    my @sinks = map [$client{$_}, $_], keys %unsent;
    push @sinks, [\*STDOUT] if length $outgoing;
    push @sources, [$listener] if keys %client < 128;    # some clients open a thousand at once
    my @watched = (IO::Select->new([\*STDIN], @sources), IO::Select->new(@sinks));
    my ($readable, $writable) = IO::Select->select(@watched, undef, 0.1) or next;
    for (@$readable) {
        if (defined $_->[1]) { collect($_->[1]) }
        elsif ($_->[0] == \*STDIN) { distribute() }
        elsif (my $socket = $listener->accept) {
            $socket->blocking(0);
            $count++;
            $source{$count} = $client{$count} = $socket;
            $outgoing .= pack('N N', $count, 0) . "\n";
        }
    }
    for (@$writable) {
        if (defined $_->[1]) { deliver($_->[1]) }
        else { substr $outgoing, 0, syswrite(STDOUT, $outgoing, PIPE_BUF), '' }
    }
}
finish($? & 127 ? 128 + ($? & 127) : $? >> 8);
