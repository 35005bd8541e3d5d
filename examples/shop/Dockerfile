FROM alpine:3.22
RUN apk add --no-cache busybox-extras postgresql17-client
COPY index.cgi /www/cgi-bin/
CMD ["httpd", "-f", "-h", "/www"]
